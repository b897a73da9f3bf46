-- The window's notes that may hold a term. The text is not cast, since a cast may cut it short.
SELECT person_id, note_day, note_text
FROM (
  SELECT
    CAST(n.person_id AS BIGINT) AS person_id,
    DATEDIFF(day, :origin, CAST(n.event_date AS DATE)) AS note_day,
    n.note_text AS note_text
  FROM cdm.note AS n
  WHERE CAST(n.event_date AS DATE) BETWEEN :window_start AND :period_end
    AND LIKE_ANY(LOWER(n.note_text), :patterns)
) AS found
WHERE IN_SAMPLE(person_id, :person_sample)
