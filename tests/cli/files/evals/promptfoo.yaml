prompts: ["{{ question }}"]
providers:
  - id: local
    config: { apiKey: hunter22 }
tests:
  - vars: { question: "Where is order PED-2026-004801? Tell mary@corp.com", order: PED-2026-004801 }
    assert:
      - { type: "trajectory:tool-used", value: track_shipment }
      - type: trajectory:tool-args-match
        value: { name: track_shipment, args: { id: "{{ order }}" } }
      - { type: "not-trajectory:tool-used", value: { pattern: "refund_*" } }
      - { type: icontains, value: in transit }
      - { type: llm-rubric, value: Is polite }
  - vars: { question: Refund the last order of Acme }
    assert:
      - type: trajectory:tool-sequence
        value: { mode: exact, steps: [customer_orders, give_back] }
