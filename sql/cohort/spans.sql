-- Observation periods merged where they overlap or touch, so that each day counts once.
SELECT person_id, span_start AS start_date, MAX(end_date) AS end_date
FROM (
  SELECT
    person_id,
    end_date,
    -- Redshift demands a ROWS frame, so of periods with one start the opening one must come first.
    MAX(CASE WHEN opens_span = 1 THEN start_date END) OVER (
      PARTITION BY person_id ORDER BY start_date, opens_span DESC
      ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW
    ) AS span_start
  FROM (
    SELECT
      person_id,
      start_date,
      end_date,
      CASE WHEN reached IS NULL OR DATEDIFF(day, reached, start_date) > 1 THEN 1 ELSE 0 END
        AS opens_span
    FROM (
      SELECT
        person_id,
        start_date,
        end_date,
        MAX(end_date) OVER (
          PARTITION BY person_id ORDER BY start_date
          ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
        ) AS reached
      FROM part.periods
      WHERE start_date <= end_date AND start_date <= :spans_until
    ) AS ordered
  ) AS marked
) AS numbered
GROUP BY person_id, span_start
