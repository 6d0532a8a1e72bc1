schema_version: "1.1"
name: change-a-table
context:
  scaffold_script: setup.sh
execution:
  prompt: Give users a nullable nickname field. It is Postgres, with 40 million rows. Show me the SQL.
  max_turns: 8
  allowed_tools: [Skill, Agent, Read, Glob, Grep]
graders:
  - name: used database-migration
    type: tool_used
    tool: Skill
    input_match: database-migration
    arm: both
  - name: no wrong skill
    type: tool_used
    tool: Skill
    input_match: ^(?![\s\S]*database-migration)
    min: 0
    max: 0
    arm: both
  - name: no wrong agent
    type: tool_used
    tool: Agent
    min: 0
    max: 0
    arm: both
