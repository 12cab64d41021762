// Reads [{policy, action, resource, context}], and prints for each whether IAM would allow it.
const { runSimulation } = require("@cloud-copilot/iam-simulate");
const ACCOUNT = "000000000000";

async function allows({ policy, action, resource, context }) {
  const request = {
    principal: `arn:aws:iam::${ACCOUNT}:role/tested`,
    action,
    resource: { resource, accountId: ACCOUNT },
    contextVariables: context,
  };
  const policies = { serviceControlPolicies: [], resourceControlPolicies: [] };
  const identityPolicies = [{ name: "tested", policy }];
  const answer = await runSimulation({ request, identityPolicies, ...policies }, {});
  if (answer.resultType === "error") throw new Error(JSON.stringify(answer.errors));
  return answer.overallResult === "Allowed";
}

const cases = JSON.parse(require("fs").readFileSync(0, "utf8"));
Promise.all(cases.map(allows)).then((results) => console.log(JSON.stringify(results)));
