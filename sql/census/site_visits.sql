-- The window's visits that name a care site and lie under observation.
SELECT v.person_id, v.care_site_id, v.event_date
FROM (
  SELECT person_id, care_site_id, event_date
  FROM part.events
  WHERE IN_SAMPLE(person_id, :person_sample)
) AS v
JOIN part.observed AS s
  ON s.person_id = v.person_id AND v.event_date BETWEEN s.start_date AND s.end_date
WHERE v.event_date BETWEEN :window_start AND :period_end AND v.care_site_id <> 0
