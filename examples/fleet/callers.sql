-- Who calls a function, in the samples that have it anywhere in their stacks. A sample counts once for each caller,
-- however often that call recurs. Parameters: function_name, row_limit.
WITH frames AS (
    SELECT recording, hour, stack, depth, name, object
    FROM stacks JOIN symbols USING (recording, hour, symbol)
),
calls AS (
    SELECT recording, hour, stack, depth + 1 AS depth
    FROM frames CROSS JOIN parameters
    WHERE name = function_name
),
callers AS (
    SELECT DISTINCT recording, hour, stack, COALESCE(name, '[no caller]') AS name, COALESCE(object, '') AS object
    FROM calls LEFT JOIN frames USING (recording, hour, stack, depth)
),
by_stack AS (
    SELECT recording, hour, stack, event, COUNT(*) AS samples, SUM(CAST(period AS DECIMAL(20, 0))) AS period
    FROM samples JOIN (SELECT DISTINCT recording, hour, stack FROM calls) AS wanted USING (recording, hour, stack)
    GROUP BY recording, hour, stack, event
),
totals AS (
    SELECT event, CAST(SUM(period) AS DOUBLE) AS total FROM by_stack GROUP BY event
),
by_caller AS (
    SELECT event, name, object, SUM(samples) AS samples, SUM(period) AS period
    FROM by_stack JOIN callers USING (recording, hour, stack)
    GROUP BY event, name, object
),
ranked AS (
    SELECT *, ROW_NUMBER() OVER (PARTITION BY event ORDER BY period DESC, name, object) AS place
    FROM by_caller JOIN totals USING (event)
)
SELECT event, ROUND(100 * CAST(period AS DOUBLE) / NULLIF(total, 0), 2) AS percent, samples, period, object, name
FROM ranked CROSS JOIN parameters
WHERE place <= row_limit
ORDER BY event, place
