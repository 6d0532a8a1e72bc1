schema_version: "1.1"
name: announce-a-version
context:
  scaffold_script: setup.sh
execution:
  prompt: We ship 2.4 tomorrow, with CSV export and a fix for the login loop. Write what we tell users.
  max_turns: 8
  allowed_tools: [Skill, Agent, Read, Glob, Grep]
graders:
  - name: used release-notes
    type: tool_used
    tool: Skill
    input_match: release-notes
    arm: both
  - name: no wrong skill
    type: tool_used
    tool: Skill
    input_match: ^(?![\s\S]*release-notes)
    min: 0
    max: 0
    arm: both
  - name: no wrong agent
    type: tool_used
    tool: Agent
    min: 0
    max: 0
    arm: both
