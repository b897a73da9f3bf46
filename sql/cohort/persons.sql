-- Every person, with the number of the first population rule that excludes them, or 0.
SELECT
  person_id,
  CASE
    WHEN enrolled_until IS NULL THEN 1
    WHEN observed_days IS NULL
      AND (birth_date > enrolled_until OR birth_date > :period_end) THEN 2
    WHEN birth_year > 9999 THEN 2
    WHEN observed_days IS NULL THEN 3
    WHEN observed_days < :min_observed_days THEN 4
    WHEN DATEDIFF(day, span_start, first_day) < :prior_observation_days THEN 5
    WHEN age IS NULL THEN 6
    WHEN age < :min_age THEN 7
    WHEN age > :max_age THEN 8
    WHEN NOT (gender_concept_id IN (:sex_concept_ids)) THEN 9
    ELSE 0
  END AS excluded_by,
  COALESCE(age, 0) AS age,
  COALESCE(observed_days, 0) AS observed_days,
  gender_concept_id,
  race_concept_id,
  ethnicity_concept_id
FROM (
  SELECT
    p.person_id,
    p.gender_concept_id,
    p.race_concept_id,
    p.ethnicity_concept_id,
    p.birth_year,
    v.birth_date,
    r.enrolled_until,
    YEAR(o.first_day) - p.birth_year
      - CASE WHEN MONTH(o.first_day) * 100 + DAY(o.first_day) < p.birthday THEN 1 ELSE 0 END AS age,
    o.observed_days,
    o.span_start,
    o.first_day
  FROM part.births AS p
  LEFT JOIN part.lives AS v ON v.person_id = p.person_id
  LEFT JOIN (
    SELECT person_id, MAX(end_date) AS enrolled_until
    FROM part.recorded_periods
    WHERE start_date <= end_date AND start_date <= :period_end AND end_date >= :period_start
    GROUP BY person_id
  ) AS r ON r.person_id = p.person_id
  LEFT JOIN (
    SELECT
      person_id,
      SUM(DATEDIFF(day, first_day, last_day) + 1) AS observed_days,
      MIN(start_date) AS span_start,
      MIN(first_day) AS first_day
    FROM (
      SELECT
        person_id,
        start_date,
        CASE WHEN start_date < :period_start THEN :period_start ELSE start_date END AS first_day,
        CASE WHEN end_date > :period_end THEN :period_end ELSE end_date END AS last_day
      FROM part.spans
      WHERE start_date <= :period_end AND end_date >= :period_start
    ) AS clipped
    GROUP BY person_id
  ) AS o ON o.person_id = p.person_id
) AS described
