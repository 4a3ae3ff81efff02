# It takes over the conversation with its own model, tools and permissions, until it hands back.
name: billing
model: openai/gpt-6.2-sol
system: |
  You are the billing desk of Paper & Ink. The invoices are in invoices.csv.
  Refund only a charge that you have found there, by writing refunds/INVOICE.txt with the amount and the reason.
  When the customer asks about anything else, hand back to triage.
tools:
  builtin: [file.read, file.list, file.write]
permissions:
  workspace: books
  writes: confirm # so a person approves each refund
handoffs:
  - path: agent.yaml
    description: For anything that is not about money.
