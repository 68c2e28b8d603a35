route:
  receiver: on-call
  group_by: [alertname]
receivers:
  - name: on-call
