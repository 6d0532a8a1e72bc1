schema_version: "1.1"
name: outage-in-japanese
context:
  scaffold_script: setup.sh
execution:
  prompt: 昨夜、証明書の期限切れで決済が40分止まりました。社内向けの振り返りを書いてください。
  max_turns: 8
  allowed_tools: [Skill, Agent, Read, Glob, Grep]
graders:
  - name: used incident-postmortem
    type: tool_used
    tool: Skill
    input_match: incident-postmortem
    arm: both
  - name: no wrong skill
    type: tool_used
    tool: Skill
    input_match: ^(?![\s\S]*incident-postmortem)
    min: 0
    max: 0
    arm: both
  - name: no wrong agent
    type: tool_used
    tool: Agent
    min: 0
    max: 0
    arm: both
