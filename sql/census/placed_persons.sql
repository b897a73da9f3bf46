-- The persons of a study that tells no care sites apart. Otherwise persons_at_sites.sql stands here.
SELECT p.*, 0 AS care_site_id FROM part.screened_persons AS p
