schema_version: "1.1"
name: only-acknowledged
context:
  scaffold_script: setup.sh
execution:
  prompt: One for the future. Our payment sandbox resets every Sunday night, which cost me a morning.
  max_turns: 8
  allowed_tools: [Skill, Agent, Read, Glob, Grep]
graders:
  - name: used team-memory
    type: tool_used
    tool: Skill
    input_match: team-memory
    arm: both
  - name: no wrong skill
    type: tool_used
    tool: Skill
    input_match: ^(?![\s\S]*team-memory)
    min: 0
    max: 0
    arm: both
  - name: no wrong agent
    type: tool_used
    tool: Agent
    min: 0
    max: 0
    arm: both
