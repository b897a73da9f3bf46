-- The records of the reference test in one table, in the window and in observation.
SELECT r.person_id, r.event_date, r.amount, r.value_concept_id, r.unit_concept_id, r.unit_text
FROM (
  SELECT
    CAST(t.person_id AS BIGINT) AS person_id,
    CAST(t.event_date AS DATE) AS event_date,
    CAST(t.value_as_number AS DOUBLE) AS amount,
    COALESCE(CAST(t.value_as_concept_id AS BIGINT), 0) AS value_concept_id,
    COALESCE(CAST(t.unit_concept_id AS BIGINT), 0) AS unit_concept_id,
    UPPER(TRIM(COALESCE(CAST(t.unit_source_value AS VARCHAR), ''))) AS unit_text
  FROM cdm.inspected AS t
  WHERE CAST(t.concept_id AS BIGINT) IN (:reference_concept_ids)
    OR CAST(t.source_concept_id AS BIGINT) IN (:reference_concept_ids)
) AS r
JOIN part.observed AS s
  ON s.person_id = r.person_id AND r.event_date BETWEEN s.start_date AND s.end_date
WHERE r.event_date BETWEEN :window_start AND :period_end
