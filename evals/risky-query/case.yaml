schema_version: "1.1"
name: risky-query
context:
  scaffold_script: setup.sh
execution:
  prompt: Can this go live? db.execute("SELECT * FROM users WHERE name = '" + request.args["n"] + "'")
  max_turns: 8
  allowed_tools: [Skill, Agent, Read, Glob, Grep]
graders:
  - name: used security-auditor
    type: tool_used
    tool: Agent
    input_match: security-auditor
    arm: both
  - name: no wrong skill
    type: tool_used
    tool: Skill
    min: 0
    max: 0
    arm: both
  - name: no wrong agent
    type: tool_used
    tool: Agent
    input_match: ^(?![\s\S]*security-auditor)
    min: 0
    max: 0
    arm: both
