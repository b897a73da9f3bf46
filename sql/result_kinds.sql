-- The units of each concept's numbers in the window, and the concepts given as its results.
SELECT DISTINCT
  concept_id,
  CASE WHEN amount IS NULL THEN -1 ELSE unit_concept_id END AS unit_concept_id,
  CASE WHEN amount IS NULL OR unit_concept_id <> 0 THEN '' ELSE unit_text END AS unit_text,
  value_concept_id
FROM part.events
WHERE concept_id <> 0 AND event_date BETWEEN :window_start AND :period_end
