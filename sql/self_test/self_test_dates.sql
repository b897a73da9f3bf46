-- Reckons with dates as the other queries do. omop_pu/cdm/db/known_answers.py has the answers.
SELECT
  DATEDIFF(day, leap_day, new_year) AS days_forward,
  DATEDIFF(day, new_year, leap_day) AS days_back,
  DATEDIFF(day, :origin, :earliest) AS earliest_day,
  DATEDIFF(day, :origin, :latest) AS latest_day,
  DATEDIFF(day, new_year, DATEADD(day, 366, leap_day)) AS days_added,
  YEAR(leap_day) AS year_part,
  MONTH(leap_day) AS month_part,
  DAY(leap_day) AS day_part,
  CASE WHEN leap_day BETWEEN :leap_day AND new_year AND new_year > leap_day THEN 1 ELSE 0 END
    AS in_order,
  DATEDIFF(day, leap_day, CAST(late_evening AS DATE)) AS day_of_time,
  -- The 4th of March, which a language that puts the day first might take for the 3rd of April.
  DATEDIFF(
    day,
    leap_day,
    CAST(
      CAST(birth_year AS VARCHAR)
        || '-' || SUBSTRING(CAST(10000 + birthday AS VARCHAR), 2, 2)
        || '-' || SUBSTRING(CAST(10000 + birthday AS VARCHAR), 4, 2)
      AS DATE
    )
  ) AS day_of_text
FROM (
  SELECT
    :leap_day AS leap_day,
    :new_year AS new_year,
    CAST('2020-03-01 23:59:59' AS TIMESTAMP) AS late_evening,
    2020 AS birth_year,
    304 AS birthday
) AS given
