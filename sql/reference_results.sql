-- Each result of the reference test, with its day counted from the start of the period.
SELECT DISTINCT
  e.person_id,
  DATEDIFF(day, :period_start, e.event_date) AS day_number,
  -- Leaves out NaN and whatever a 32-bit float cannot hold.
  CASE WHEN e.amount BETWEEN -1e38 AND 1e38 THEN 1 ELSE 0 END AS has_amount,
  CASE WHEN e.amount BETWEEN -1e38 AND 1e38 THEN e.amount ELSE 0 END AS amount,
  e.value_concept_id,
  e.unit_concept_id
FROM part.reference_records AS e
