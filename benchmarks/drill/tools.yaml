services:
  - {name: bank, base_url_env: UPSTREAM_URL, internal: true, breaker: {failures: 20, reset_seconds: 1}}

tools:
  - &read
    name: read
    description: Reads.
    parameters:
      properties:
        number: {type: integer, description: Differs in every call}
        seconds: {type: number, description: How long the upstream takes}
    endpoint: {service: bank, method: GET, url: /read, timeout_ms: 3000}

  - <<: *read
    name: limited_read
    rate_limit: {max_calls_per_minute: 1000000}
    max_concurrency: 20

  - &write
    <<: *read
    name: write
    endpoint: {service: bank, method: POST, url: /write, timeout_ms: 3000}

  - <<: *write
    name: held_write
    confirmation_required: true
    approval: {expires_seconds: 15}

agents:
  - {name: drill, level: write, services: [bank]}
