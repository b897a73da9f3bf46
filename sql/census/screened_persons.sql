-- The persons of a study without years at risk. Otherwise followed_persons.sql stands here.
SELECT p.*, 0 AS first_year, 0 AS last_year FROM part.persons AS p
