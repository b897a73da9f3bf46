-- Those of site_visits.sql that lie in a person's washout or on their index date.
SELECT v.person_id, v.care_site_id, v.event_date
FROM part.site_visits AS v
JOIN part.index_dates AS i ON i.person_id = v.person_id
WHERE DATEDIFF(day, v.event_date, i.index_date) BETWEEN 0 AND :washout_days
