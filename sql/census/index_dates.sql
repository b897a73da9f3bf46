-- Each person's first day of the period with enough observed days before it, and the last day to
-- which they can be followed from it. Spans do not overlap, so both minima are of the same span.
SELECT
  person_id,
  MIN(index_date) AS index_date,
  MIN(CASE WHEN end_date < :follow_up_until THEN end_date ELSE :follow_up_until END) AS observed_until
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
