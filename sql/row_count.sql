SELECT COUNT(*) AS records FROM cdm.inspected AS t
