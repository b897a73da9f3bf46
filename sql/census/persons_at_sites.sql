-- The persons, each with their own care site, or else the one that they visit most, or 0. The rule is
-- that of omop_pu/cdm/features/care_sites.py.
SELECT p.*, COALESCE(own.care_site_id, visited.care_site_id, 0) AS care_site_id
FROM part.screened_persons AS p
LEFT JOIN (
  SELECT person_id, MIN(care_site_id) AS care_site_id FROM part.person_sites GROUP BY person_id
) AS own ON own.person_id = p.person_id
LEFT JOIN part.most_visited_sites AS visited ON visited.person_id = p.person_id
