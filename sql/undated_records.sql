-- One event table's records with no date: those that have a datetime, and those that have neither.
SELECT
  COUNT(BLANK_AS_NULL(t.event_datetime)) AS datetime_only,
  COUNT(*) - COUNT(BLANK_AS_NULL(t.event_datetime)) AS undated
FROM cdm.inspected AS t
WHERE BLANK_AS_NULL(t.event_date) IS NULL
