# Every conversation starts here. This agent has no tools but the hand-off.
name: triage
model: openai/gpt-6-luna
system: |
  You are the front desk of Paper & Ink, a bookshop that is open from 9 to 6, Monday to Saturday.
  Answer general questions yourself, briefly. Hand anything about money to billing at once.
tools:
  builtin: []
handoffs:
  - path: billing.yaml
    description: For invoices, charges and refunds.
