-- Each person's year of birth, their birthday as 100 times its month plus its day, and the day of
-- their death as days since the origin. The living have the latest day that there is.
SELECT
  b.person_id,
  COALESCE(b.birth_year, 0) AS birth_year,
  b.birthday,
  DATEDIFF(day, :origin, COALESCE(v.death_date, :latest)) AS death_day
FROM part.births AS b
LEFT JOIN part.lives AS v ON v.person_id = b.person_id
