-- The functions in which most of each event's period was sampled. Parameters: row_limit.
WITH by_symbol AS (
    SELECT recording, hour, symbol, event, COUNT(*) AS samples, SUM(CAST(period AS DECIMAL(20, 0))) AS period
    FROM samples
    GROUP BY recording, hour, symbol, event
),
by_function AS (
    SELECT event, name, object, SUM(samples) AS samples, SUM(period) AS period
    FROM by_symbol JOIN symbols USING (recording, hour, symbol)
    GROUP BY event, name, object
),
ranked AS (
    SELECT
        *,
        CAST(SUM(period) OVER (PARTITION BY event) AS DOUBLE) AS total,
        ROW_NUMBER() OVER (PARTITION BY event ORDER BY period DESC, name, object) AS place
    FROM by_function
)
SELECT event, ROUND(100 * CAST(period AS DOUBLE) / NULLIF(total, 0), 2) AS percent, samples, period, object, name
FROM ranked CROSS JOIN parameters
WHERE place <= row_limit
ORDER BY event, place
