-- Each person's first day of the period with enough observed days before it, and the end of the
-- observation that holds it. Spans do not overlap, so both minima are of the same span.
SELECT person_id, MIN(index_date) AS index_date, MIN(end_date) AS observed_until
FROM (
  SELECT
    person_id,
    end_date,
    CASE
      WHEN DATEDIFF(day, start_date, :period_start) >= :days_before_index THEN :period_start
      ELSE DATEADD(day, :days_before_index, start_date)
    END AS index_date
  FROM part.spans
) AS earliest
WHERE index_date <= end_date AND index_date <= :period_end
GROUP BY person_id
