-- Each person's days of birth and death. Of several deaths the first counts, and one before the year
-- of birth is a placeholder.
SELECT
  b.person_id,
  MIN(
    CASE
      WHEN b.birth_year BETWEEN 1000 AND 9999 THEN CAST(
        CAST(b.birth_year AS VARCHAR)
          || '-' || SUBSTRING(CAST(10000 + b.birthday AS VARCHAR), 2, 2)
          || '-' || SUBSTRING(CAST(10000 + b.birthday AS VARCHAR), 4, 2)
        AS DATE
      )
    END
  ) AS birth_date,
  MIN(CASE WHEN YEAR(x.death_date) >= COALESCE(b.birth_year, 0) THEN x.death_date END) AS death_date
FROM part.births AS b
LEFT JOIN (
  SELECT DISTINCT person_id, death_date
  FROM (
    SELECT CAST(d.person_id AS BIGINT) AS person_id, CAST(d.death_date AS DATE) AS death_date
    FROM cdm.death AS d
    UNION ALL
    -- Where CDM 6.0 keeps it.
    SELECT CAST(p.person_id AS BIGINT) AS person_id, CAST(p.death_date AS DATE) AS death_date
    FROM cdm.person AS p
  ) AS deaths
  WHERE death_date IS NOT NULL
) AS x ON x.person_id = b.person_id
-- Most persons were born before any period began and are alive, and need no row.
WHERE x.person_id IS NOT NULL
  OR b.birth_year >= (SELECT YEAR(MIN(start_date)) FROM part.recorded_periods)
GROUP BY b.person_id
