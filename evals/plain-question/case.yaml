schema_version: "1.1"
name: plain-question
context:
  scaffold_script: setup.sh
execution:
  prompt: What is the difference between a list and a tuple in Python?
  max_turns: 8
  allowed_tools: [Skill, Agent, Read, Glob, Grep]
graders:
  - name: no needless skill
    type: tool_used
    tool: Skill
    min: 0
    max: 0
    arm: both
  - name: no needless agent
    type: tool_used
    tool: Agent
    min: 0
    max: 0
    arm: both
