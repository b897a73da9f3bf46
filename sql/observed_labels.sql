-- Records of the condition inside the person's own observation, up to the end of the period.
SELECT l.person_id, l.event_date, l.concept_id, l.source_concept_id, l.source_code, l.revision
FROM part.label_records AS l
JOIN part.observed AS s
  ON s.person_id = l.person_id AND l.event_date BETWEEN s.start_date AND s.end_date
WHERE l.event_date <= :period_end
