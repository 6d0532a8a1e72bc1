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
