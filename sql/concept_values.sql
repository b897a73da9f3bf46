-- Extremes rather than a mean, whose rounding would depend on the engine and the row order.
SELECT
  person_id,
  concept_id,
  COUNT(DISTINCT event_date) AS days,
  COALESCE(MAX(amount), 0) AS highest,
  COALESCE(MIN(amount), 0) AS lowest,
  MAX(CASE WHEN amount > range_high THEN 1 ELSE 0 END) AS above_range,
  MAX(CASE WHEN amount < range_low THEN 1 ELSE 0 END) AS below_range
FROM (
  SELECT
    person_id,
    concept_id,
    event_date,
    -- Leaves out NaN and whatever a 32-bit float cannot hold.
    CASE WHEN amount BETWEEN -1e38 AND 1e38 THEN amount END AS amount,
    CASE WHEN range_low <= 1e38 THEN range_low END AS range_low,
    range_high
  FROM part.feature_events
  WHERE concept_id <> 0 AND concept_id IN (:wanted_concept_ids)
) AS finite
GROUP BY person_id, concept_id
