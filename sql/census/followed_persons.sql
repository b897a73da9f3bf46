-- The persons of a study with follow-up and no cohort, at their age on the index date. The rules go
-- on from those of persons.sql, and are those of omop_pu/cdm/cohort/time_at_risk.py up to the washout.
-- The first and the last year at risk are 0 unless the study has strata by year.
SELECT
  person_id,
  CASE
    WHEN excluded_by > 0 THEN excluded_by
    WHEN risk_start IS NULL THEN 10
    WHEN age < :min_index_age THEN 11
    WHEN age > :max_index_age THEN 12
    WHEN risk_end < risk_start THEN 13
    ELSE 0
  END AS excluded_by,
  COALESCE(age, 0) AS age,
  gender_concept_id,
  race_concept_id,
  ethnicity_concept_id,
  :is_by_year * COALESCE(YEAR(risk_start), 0) AS first_year,
  :is_by_year * COALESCE(YEAR(risk_end), 0) AS last_year
FROM (
  SELECT
    p.person_id,
    p.excluded_by,
    p.gender_concept_id,
    p.race_concept_id,
    p.ethnicity_concept_id,
    YEAR(i.index_date) - b.birth_year
      - CASE WHEN MONTH(i.index_date) * 100 + DAY(i.index_date) < b.birthday THEN 1 ELSE 0 END AS age,
    DATEADD(day, :first_day_at_risk, i.index_date) AS risk_start,
    CASE
      WHEN DATEDIFF(day, i.index_date, i.observed_until) < :last_day_at_risk THEN i.observed_until
      ELSE DATEADD(day, :last_day_at_risk, i.index_date)
    END AS risk_end
  FROM part.persons AS p
  LEFT JOIN part.births AS b ON b.person_id = p.person_id
  LEFT JOIN part.index_dates AS i ON i.person_id = p.person_id
) AS indexed_persons
