-- The care site that each person visits on most days. In a tie it is the one with the lowest id.
SELECT person_id, care_site_id
FROM (
  SELECT
    person_id,
    care_site_id,
    ROW_NUMBER() OVER (PARTITION BY person_id ORDER BY visit_days DESC, care_site_id) AS site_rank
  FROM (
    SELECT person_id, care_site_id, COUNT(DISTINCT event_date) AS visit_days
    FROM part.baseline_visits
    GROUP BY person_id, care_site_id
  ) AS counted
) AS ranked
WHERE site_rank = 1
