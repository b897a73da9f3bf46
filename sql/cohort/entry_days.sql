-- The entries of a cohort, with their dates as days since the origin. One that lacks a date or ends
-- before it starts is broken.
SELECT
  person_id,
  COALESCE(DATEDIFF(day, :origin, start_date), 0) AS first_day,
  COALESCE(DATEDIFF(day, :origin, end_date), 0) AS last_day,
  CASE WHEN start_date <= end_date THEN 0 ELSE 1 END AS broken
FROM (
  SELECT
    CAST(person_id AS BIGINT) AS person_id,
    CAST(start_date AS DATE) AS start_date,
    CAST(end_date AS DATE) AS end_date
  FROM part.cohort_entries
  WHERE person_id IS NOT NULL
) AS entries
