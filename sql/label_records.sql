-- Every record of the condition, at any date. A source value counts only where the source concept
-- is 0 or one that the vocabulary lacks.
SELECT person_id, event_date, concept_id, source_concept_id, source_code, revision
FROM part.diagnoses
WHERE concept_id IN (:label_concept_ids)
  OR source_concept_id IN (:named_source_ids)
  OR (source_concept_id IN (:set_concept_ids) AND NOT concept_id IN (:set_excluded_ids))
  OR (
    source_concept_id IN (:unknown_source_ids)
    AND (
      (MATCHES_ANY(source_code, :any_icd10) AND revision IN (0, 10))
      OR (
        MATCHES_ANY(source_code, :icd9cm)
        AND LENGTH(source_code) <= :longest_icd9cm
        AND revision IN (0, 9)
      )
    )
  )
