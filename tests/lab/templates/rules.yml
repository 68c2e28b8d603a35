groups:
  - name: shop
    rules:
      - alert: InstanceDown
        expr: up == 0
        for: 15s
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} of job {{ $labels.job }} is down"}
      - alert: SiteDown
        expr: probe_success == 0
        for: 15s
        labels: {severity: critical}
        annotations: {summary: "Probe of {{ $labels.instance }} is failing"}
      - alert: HighErrorRate
        expr: sum by (job) (rate(flask_http_request_total{status=~"5.."}[1m])) / sum by (job) (rate(flask_http_request_total[1m])) > 0.05
        for: 15s
        labels: {severity: critical}
        annotations: {summary: "More than 5% of requests to {{ $labels.job }} fail"}
      - alert: HighLatency
        expr: histogram_quantile(0.95, sum by (job, le) (rate(flask_http_request_duration_seconds_bucket[1m]))) > 1
        for: 15s
        labels: {severity: warning}
        annotations: {summary: "p95 latency of {{ $labels.job }} is above 1s"}
      - alert: HighMemoryUsage
        expr: process_resident_memory_bytes > 400e6
        for: 15s
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.job }} uses more than 400 MB"}
      - alert: NginxDown
        expr: nginx_up == 0
        for: 15s
        labels: {severity: critical}
        annotations: {summary: "nginx is down"}
      - alert: PostgresDown
        expr: pg_up == 0
        for: 15s
        labels: {severity: critical}
        annotations: {summary: "PostgreSQL is down"}
      - alert: RedisDown
        expr: redis_up == 0
        for: 15s
        labels: {severity: critical}
        annotations: {summary: "Redis is down"}
      - alert: EmailQueueBacklog
        expr: redis_key_size{key="emails"} > 30
        for: 15s
        labels: {severity: warning}
        annotations: {summary: "{{ $value }} emails are waiting"}
      - alert: DiskAlmostFull
        expr: node_filesystem_avail_bytes / node_filesystem_size_bytes < 0.05
        for: 15s
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.mountpoint }} has less than 5% free"}
