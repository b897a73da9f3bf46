-- DuckDB only, run as written but for its list of gaps:
-- the ways to read a cell of a file. NULL means "not this way".

-- A NUL, which some systems leave in notes, reads as a space.
CREATE TEMP MACRO as_text(cell) AS
  NULLIF(TRIM(REPLACE(CAST(cell AS VARCHAR), CHR(0), ' '), ' ' || CHR(9) || CHR(13) || CHR(160)), '');

-- Quotes that the CSV reader left on: after padding, or in a tab-separated vocabulary.
CREATE TEMP MACRO unquoted(cell) AS
  CASE
    WHEN cell LIKE '"%"' AND REGEXP_FULL_MATCH(cell, '"([^"]|"")*"')
      THEN as_text(REPLACE(cell[2:-2], '""', '"'))
    ELSE cell
  END;

-- A spreadsheet's ="296.20" keeps a code's zeros.
CREATE TEMP MACRO unwrapped(cell) AS
  unquoted(as_text(CASE WHEN cell LIKE '="%"' THEN cell[2:] ELSE cell END));

CREATE TEMP MACRO is_heading(cell, name) AS
  COALESCE(REPLACE(REPLACE(LOWER(LTRIM(cell, CHR(65279))), ' ', '_'), '-', '_') = name, FALSE);

-- Not for the vocabulary's text, where NA and None are real codes.
CREATE TEMP MACRO without_blanks(cell) AS
  CASE WHEN LOWER(as_text(cell)) NOT IN (:gaps) THEN as_text(cell) END;

CREATE TEMP MACRO as_source_value(cell) AS without_blanks(LTRIM(CAST(cell AS VARCHAR), ''''));

CREATE TEMP MACRO as_plain_integer(cell) AS
  CASE WHEN REGEXP_FULL_MATCH(cell, '-?\d{1,15}(\.0)?') THEN CAST(cell AS BIGINT) END;

CREATE TEMP MACRO as_plain_number(cell) AS
  CASE WHEN REGEXP_FULL_MATCH(cell, '-?\d+(\.\d+)?') THEN TRY_CAST(cell AS DOUBLE) END;

CREATE TEMP MACRO as_plain_day(cell) AS
  CASE WHEN REGEXP_FULL_MATCH(cell, '\d{4}-\d\d-\d\d') THEN TRY_CAST(cell AS DATE) END;

-- Digits, or a form that a float leaves, if below the size from which that float rounds.
-- R writes 100000 as 1e+05; a longer mantissa may be rounded, and 1.000 may be a thousand.
CREATE TEMP MACRO integer_below(cell, rounds_from) AS
  CASE
    WHEN REGEXP_FULL_MATCH(cell, '[+-]?\d+') THEN TRY_CAST(cell AS BIGINT)
    WHEN NOT ABS(TRY_CAST(cell AS DOUBLE)) < rounds_from THEN NULL
    WHEN REGEXP_FULL_MATCH(cell, '[+-]?\d+\.(00?|0{4,})')
      THEN TRY_CAST(SPLIT_PART(cell, '.', 1) AS BIGINT)
    WHEN REGEXP_FULL_MATCH(cell, '-?\d(\.\d{1,3})?e\+(0[3-9]|1\d)')
      THEN TRY_CAST(TRY_CAST(cell AS DOUBLE) AS BIGINT)
  END;

CREATE TEMP MACRO as_integer(cell) AS integer_below(cell, POWER(2, 53));

CREATE TEMP MACRO as_small_integer(cell) AS integer_below(cell, POWER(2, 24));

CREATE TEMP MACRO as_exact_integer(cell) AS as_integer(REGEXP_REPLACE(cell, '\.0+$', ''));

-- Numbers in any other spelling are read in Python, each spelling once.
CREATE TEMP TABLE spelled_numbers (name VARCHAR, spelling VARCHAR, number DOUBLE);

CREATE TEMP MACRO as_spelled_number(cell, of_column) AS
  (SELECT MIN(n.number) FROM spelled_numbers AS n WHERE n.name = of_column AND n.spelling = cell);

-- The day as written, whatever the time and its offset.
CREATE TEMP MACRO without_time(cell) AS
  REGEXP_REPLACE(
    cell, '[T :]\d\d?:\d\d(:\d\d(\.\d+)?)? ?([AaPp][Mm])? ?(Z|UTC|[+-]\d\d(:?\d\d)?)?$', ''
  );

-- Only with four digits of year: a CDM's dates span more than a century.
CREATE TEMP MACRO day_in_order(cell, format) AS
  CAST(
    CASE
      WHEN REGEXP_FULL_MATCH(cell, '\d{4}[-/.]\d\d?[-/.]\d\d?')
        THEN TRY_STRPTIME(TRANSLATE(cell, '/.', '--'), '%Y-%m-%d')
      WHEN REGEXP_FULL_MATCH(cell, '(1[89]|2\d|99)\d{6}(\.0)?')
        THEN TRY_STRPTIME(cell[:8], '%Y%m%d')
      WHEN REGEXP_FULL_MATCH(cell, '\d\d?[-/.]\d\d?[-/.]\d{4}')
        THEN TRY_STRPTIME(TRANSLATE(cell, '/.', '--'), format)
      WHEN REGEXP_FULL_MATCH(cell, '.*[A-Za-z]{3}.*\d{4}')
        THEN TRY_STRPTIME(
          cell, ['%d-%b-%Y', '%d%b%Y', '%d %b %Y', '%d %B %Y', '%b %d, %Y', '%B %d, %Y']
        )
    END AS DATE
  );

CREATE TEMP MACRO as_day_first(cell) AS day_in_order(without_time(cell), '%d-%m-%Y');

CREATE TEMP MACRO as_month_first(cell) AS day_in_order(without_time(cell), '%m-%d-%Y');

-- Seconds since 1970, at midnight, which no YYYYMMDD is. Milliseconds fall outside the range.
CREATE TEMP MACRO as_epoch_day(cell) AS
  CASE
    WHEN as_integer(cell) % 86400 = 0 AND as_integer(cell) BETWEEN -6e9 AND 1e10
      THEN DATE '1970-01-01' + CAST(as_integer(cell) // 86400 AS INTEGER)
  END;
