-- Joins the periods of self_test_periods.sql with the window frames of a study's own spans.sql.
SELECT
  COUNT(*) AS stretches,
  CAST(SUM(DATEDIFF(day, s.start_date, s.end_date) + 1) AS BIGINT) AS observed_days,
  COUNT(DISTINCT s.person_id) AS persons,
  COUNT(k.person_id) AS joined,
  MAX(CASE WHEN s.person_id = 1 AND s.from_last = 1 THEN DAY(s.start_date) END) AS last_start
FROM (
  SELECT
    person_id, start_date, end_date,
    ROW_NUMBER() OVER (PARTITION BY person_id ORDER BY start_date DESC) AS from_last
  FROM part.spans
) AS s
LEFT JOIN (SELECT 2 AS person_id) AS k ON k.person_id = s.person_id
