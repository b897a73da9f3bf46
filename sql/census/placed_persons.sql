-- The persons of a study that tells no care sites apart. Otherwise persons_at_sites.sql stands here.
SELECT
  person_id, excluded_by, age, gender_concept_id, race_concept_id, ethnicity_concept_id,
  0 AS care_site_id
FROM part.screened_persons
