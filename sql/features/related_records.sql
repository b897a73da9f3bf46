-- Who has, in the window, a record of a related concept or of an ICD code in the same category as
-- one of the condition's. A run then sets the condition's own records aside.
SELECT DISTINCT
  e.person_id, DATEDIFF(day, :origin, e.event_date) AS record_day, e.concept_id,
  e.source_concept_id, e.source_code, e.revision, e.source_value, e.source_table
FROM (
  SELECT
    person_id, event_date, concept_id, source_concept_id, source_code, revision, source_value,
    source_table
  FROM part.diagnoses
  WHERE event_date BETWEEN :window_start AND :period_end
    AND (
      concept_id IN (:related_concept_ids)
      OR source_concept_id IN (:related_concept_ids)
      OR (source_initial IN (:initials) AND MATCHES_ANY(source_code, :icd_categories))
    )
) AS e
JOIN part.observed AS s
  ON s.person_id = e.person_id AND e.event_date BETWEEN s.start_date AND s.end_date
