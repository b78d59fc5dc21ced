export const meta = {
  name: 'backlog',
  description: 'Do each item of a list on its own branch, with an equal share of the budget. ' +
    'args: items, or command (prints a JSON list or one item a line); prompt; verify',
}

if (!args?.items === !args?.command) throw new Error('backlog needs one of the arguments items and command')

let listed = args.items
if (args.command) {
  phase('List')
  const found = await errand.exec(['sh', '-c', args.command], { description: args.command, isolated: false })
  if (!found.ok) {
    const hint = errand.access === 'full' ? '' : ' If it needs your login, as gh does, give --access full.'
    throw new Error(`The command failed.${hint}\n${found.output}`)
  }
  if (found.truncated) throw new Error('The list is over 1 MiB')
  listed = found.output
}
const items = Array.isArray(listed) ? listed : parse(listed)

phase('Work')
const tasks = await Promise.all(items.map(item => errand.task({
  prompt: `${args.prompt ?? 'Do this item of the backlog.'}\n\n${textOf(item)}`,
  description: titleOf(item),
  access: errand.access === 'full' ? 'write' : errand.access,
  land: 'branch',
  verify: args.verify,
  budget_usd: errand.budget_usd ? errand.budget_usd / items.length : undefined,
  budget_tokens: errand.budget_tokens ? Math.ceil(errand.budget_tokens / items.length) : undefined,
})))

return [
  ['Item', 'Task', 'Outcome', 'Branch', 'Cost'],
  ['---', '---', '---', '---', '---'],
  ...tasks.map((task, i) => [
    titleOf(items[i]).replaceAll('|', '\\|'),
    task.name,
    task.error ? `${task.state} (${task.error.kind})` : task.state,
    task.changes?.branch ?? 'none',
    task.usage && task.usage.cost_usd === undefined ? 'unknown' : `$${(task.usage?.cost_usd ?? 0).toFixed(2)}`,
  ]),
].map(cells => `| ${cells.join(' | ')} |`).join('\n')

// Only a list of objects or texts counts as JSON, since a line may open with "[bug]".
function parse(text) {
  return /^\s*\[\s*[{"\]]/.test(text) ? JSON.parse(text) : text.split(/\r?\n/).filter(line => line.trim())
}

function textOf(item) {
  return typeof item === 'string' ? item : JSON.stringify(item, null, 2)
}

function titleOf(item) {
  return [...textOf(item?.title ?? item).replace(/\s+/g, ' ').trim()].slice(0, 60).join('')
}
