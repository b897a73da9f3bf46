-- The persons with the first age of their age group, and a number that is the same for all of their
-- kind. The multipliers only spread the numbers. Two kinds may share one, which makes candidates.sql
-- send some more persons.
SELECT
  person_id, excluded_by, age, gender_concept_id, race_concept_id, ethnicity_concept_id, care_site_id,
  first_year, last_year,
  (
    (gender_concept_id % 997) * 7848865007
    + (race_concept_id % 997) * 7872481
    + (ethnicity_concept_id % 997) * 1181
    + (care_site_id % 999983) * 151
    + first_year * 104729
    + last_year * 48611
    + age
  ) % 999983 AS cell
FROM (
  SELECT
    person_id, excluded_by, ROUND_DOWN(age, :first_ages) AS age,
    gender_concept_id, race_concept_id, ethnicity_concept_id, care_site_id, first_year, last_year
  FROM part.placed_persons
) AS grouped
