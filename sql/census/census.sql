-- The number of persons of each kind, by the first rule that excludes them.
SELECT
  excluded_by, age, gender_concept_id, race_concept_id, ethnicity_concept_id, care_site_id,
  first_year, last_year, cell,
  COUNT(DISTINCT person_id) AS persons
FROM part.person_cells
GROUP BY
  excluded_by, age, gender_concept_id, race_concept_id, ethnicity_concept_id, care_site_id,
  first_year, last_year, cell
