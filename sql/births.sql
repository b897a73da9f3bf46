-- The person table under common types.
SELECT
  CAST(p.person_id AS BIGINT) AS person_id,
  COALESCE(CAST(p.gender_concept_id AS BIGINT), 0) AS gender_concept_id,
  COALESCE(CAST(p.race_concept_id AS BIGINT), 0) AS race_concept_id,
  COALESCE(CAST(p.ethnicity_concept_id AS BIGINT), 0) AS ethnicity_concept_id,
  CASE
    WHEN CAST(p.year_of_birth AS INT) > 0 THEN CAST(p.year_of_birth AS INT)
    ELSE YEAR(CAST(p.birth_datetime AS DATE))
  END AS birth_year
FROM cdm.person AS p
WHERE p.person_id IS NOT NULL
