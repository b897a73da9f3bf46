-- The units that the reference test's numbers have only as text.
SELECT DISTINCT unit_text
FROM part.reference_records
WHERE unit_concept_id = 0 AND unit_text <> '' AND amount IS NOT NULL
