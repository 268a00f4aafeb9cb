# Example alert rules, for a scrape job named firewatchd. Receive fire alarms over MQTT as well:
# Prometheus misses an alarm that starts and clears between two scrapes.
groups:
  - name: firewatchd
    rules:
      - alert: FirewatchdDown
        expr: up{job="firewatchd"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "firewatchd on {{ $labels.instance }} does not answer, so its cameras are not watched"
      - alert: FirewatchdAlarmsNotDelivered
        expr: firewatchd_broker_connected == 0 or firewatchd_outbox_events > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} can't deliver events to the broker"
      - alert: FirewatchdCameraFault
        expr: firewatchd_fault == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Camera {{ $labels.camera }} has the fault {{ $labels.reason }}"
      - alert: FirewatchdCameraRestless
        expr: avg_over_time(firewatchd_awake[1h]) > 0.5
        labels: {severity: info}
        annotations:
          summary: "Camera {{ $labels.camera }} seldom dozes; look for something to mask"
      - alert: FirewatchdAlarm
        expr: firewatchd_alarm == 1
        labels: {severity: critical}
        annotations:
          summary: "Camera {{ $labels.camera }} sees {{ $labels.class }}"
