-- The persons of the population among whom the sample is drawn. A run limits them by their draws.
SELECT
  person_id, age, gender_concept_id, race_concept_id, ethnicity_concept_id, care_site_id,
  first_year, last_year
FROM (SELECT * FROM part.person_cells WHERE IN_SAMPLE(person_id, :cell_sample)) AS sampled
WHERE excluded_by = 0
