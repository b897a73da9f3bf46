-- Who has which of the condition's codes in each year of the window.
SELECT DISTINCT person_id, concept_id, source_concept_id, source_code, revision, YEAR(event_date) AS event_year
FROM part.observed_labels
WHERE event_date >= :window_start
