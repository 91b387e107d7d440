# Tool choice at the orders desk
- prompt: Where is order PED-2026-004801?
  expected:
    tools:
      - name: track_shipment
        args: { id: PED-2026-004801 }
  forbidden_tools: [refund_order]
- prompt: Refund the last order of Acme
  expected_tool_sequence: [customer_orders, refund_order]
- prompt: What can you do?
  expected:
    tools: []
