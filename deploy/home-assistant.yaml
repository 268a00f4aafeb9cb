# A Home Assistant automation that sends each alarm, with its snapshot, to a phone. Paste this file
# into a new automation in YAML mode, and replace my_phone with your phone's name in Home Assistant.
alias: firewatchd alarm to phone
mode: parallel
max: 50
triggers:
  - trigger: mqtt
    topic: firewatchd/+/+/event
    qos: 1
conditions:
  - "{{ trigger.payload_json.type == 'alarm' }}"
actions:
  - variables:
      event: "{{ trigger.payload_json }}"
      picture: >-
        {{ integration_entities('mqtt') | select('match', 'image\.')
           | select('is_device_attr', 'name', event.camera) | first | default('') }}
  # firewatchd publishes the snapshot just after the event, so wait for the snapshot to arrive.
  - delay: 1
  - action: notify.mobile_app_my_phone
    data:
      title: "{{ 'Drill' if event.test else event['class'] | title }} at {{ event.camera }}"
      message: "Severity {{ event.severity }}, on {{ event.node }}"
      data:
        image: "/api/image_proxy/{{ picture }}"
        tag: "{{ event.incident }}"
        ttl: 0
        priority: high
        push:
          interruption-level: critical
