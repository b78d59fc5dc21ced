export const meta = {
  name: 'pull-request',
  description: 'Do a task on a branch, ask, open a pull request with gh, and mend it until its checks pass. ' +
    'Needs access full. args: prompt; authors (whose comments to act on); verify; base; remote; rounds; poll_seconds',
  access: 'full',
}

if (!args?.prompt) throw new Error('pull-request needs the argument prompt')
const { prompt, verify, base, remote = 'origin' } = args
const rounds = Number(args.rounds ?? 3)
const pollSeconds = Number(args.poll_seconds ?? 30)
if (!(rounds >= 0 && pollSeconds > 0)) throw new Error('rounds and poll_seconds must be numbers')
const authors = String(args.authors ?? '').toLowerCase().split(/[\s,@]+/).filter(Boolean)

phase('Work')
await run('git', 'remote', 'get-url', '--', remote)
await run('gh', 'repo', 'view', '--json', 'url') // Without a login, nothing is paid for.
const worker = succeeded(await errand.task({ prompt, verify, base, access: 'write', land: 'branch' }))
const branch = worker.changes?.branch
if (!branch) return { outcome: 'no changes', answer: worker.output }

const commits = await run('git', 'log', '--oneline', '-20', branch, '--not', `--remotes=${remote}`, '--')
const answer = await errand.ask(`Push ${branch} to ${remote}, and open a pull request? Answer yes or no.\n\n${commits}`)
if (!/^\s*y(es)?[.!]?\s*$/i.test(answer)) return { outcome: 'not pushed', branch }

phase('Open')
let head = await push()
const url = await open()

const given = new Set()
for (let round = 0, replaced; ; round++) {
  phase(`Checks ${round + 1}`)
  const pull = await settled(replaced)
  if (pull.state !== 'OPEN') return { outcome: pull.state.toLowerCase(), url, branch, rounds: round }
  const failed = pull.checks.filter(check => !['SUCCESS', 'NEUTRAL', 'SKIPPED'].includes(check.state))
  const news = [...failed, ...await comments(pull)].filter(item => !given.has(item.id))
  if (!failed.length && !news.length) {
    return { outcome: pull.checks.length ? 'green' : 'no checks', url, branch, rounds: round }
  }
  if (!news.length || round >= rounds) {
    const left = new Set([...failed, ...news].map(item => item.name))
    throw new Error(`${url} is not done, after ${round} of ${rounds} rounds. Left: ${[...left].join('; ')}`)
  }
  news.forEach(item => given.add(item.id))
  const reports = await Promise.all(news.map(async item => `## ${item.name}\n\n${item.body ?? await logOf(item)}`))
  succeeded(await errand.message(worker.id, ['Your pull request needs more work.', ...reports].join('\n\n')))
  const pushed = await push()
  replaced = pushed === head ? undefined : head
  head = pushed
}

// These commands have the run's full access, and so the user's login. The agent never does.
// They need the user's branches too, so they go to no pool.
function exec(words) {
  return errand.exec(words, { isolated: false })
}

async function run(...words) {
  const done = await exec(words)
  if (!done.ok) throw new Error(`${words.slice(0, 3).join(' ')} failed: ${done.output}`)
  return done.output.trim()
}

function succeeded(task) {
  if (task.state !== 'succeeded') throw new Error(`${task.name} ${task.state}: ${task.error?.message ?? ''}`)
  return task
}

async function push() {
  await run('git', 'push', '--', remote, `refs/heads/${branch}`)
  return run('git', 'rev-parse', `refs/heads/${branch}`)
}

async function open() {
  const [title, ...body] = (await run('git', 'log', '-1', '--format=%B', branch, '--')).split('\n')
  const { output } = await exec(['gh', 'pr', 'create', '--head', branch, ...(base ? ['--base', base] : []),
    '--title', title, '--body', body.join('\n').trim() || worker.summary || title])
  // gh also gives the address when it refuses because the pull request exists, as after a crash.
  const address = output.match(/^https?:\S+\/pull\/\d+$/m)
  if (!address) throw new Error(`gh pr create failed: ${output}`)
  log(address[0])
  return address[0]
}

// Waits until the checks of the latest push have ended. They take a moment to appear, if there are any.
async function settled(replaced) {
  for (let polls = 1; ; polls++) {
    await new Promise(resolve => setTimeout(resolve, pollSeconds * 1000))
    const pull = JSON.parse(
      await run('gh', 'pr', 'view', url, '--json', 'state,headRefOid,statusCheckRollup,reviews,comments'))
    pull.checks = (pull.statusCheckRollup ?? []).map(check => ({
      id: [pull.headRefOid, check.name, check.context, check.detailsUrl].join(' '),
      name: `The check ${check.name ?? check.context} failed`,
      state: check.state ?? (check.status === 'COMPLETED' ? check.conclusion : 'PENDING'),
      link: check.detailsUrl ?? check.targetUrl ?? '',
    }))
    const running = pull.checks.some(check => ['PENDING', 'EXPECTED'].includes(check.state))
    const current = pull.headRefOid !== replaced && (pull.checks.length > 0 || polls > 3)
    if (pull.state !== 'OPEN' || current && !running) return pull
  }
}

// Anybody may comment, so only the listed authors reach the agent.
async function comments(pull) {
  if (!authors.length) return []
  const [, host, repository, number] = url.match(/\/\/([^/]+)\/(.+)\/pull\/(\d+)$/)
  const onLines = JSON.parse(await run('gh', 'api', '--hostname', host, '--paginate', '--slurp',
    `repos/${repository}/pulls/${number}/comments`)).flat()
  const reviews = pull.reviews.filter(review => ['COMMENTED', 'CHANGES_REQUESTED'].includes(review.state))
  return [...reviews, ...pull.comments, ...onLines]
    .map(comment => ({ ...comment, login: (comment.author ?? comment.user)?.login ?? '' }))
    .filter(({ body, login }) => body && authors.includes(login.toLowerCase()))
    .map(({ id, body, login, path, line }) =>
      ({ id, body, name: `A comment by ${login}${path ? ` on ${path}` : ''}${line ? `:${line}` : ''}` }))
}

async function logOf(check) {
  const job = check.link.match(/\/actions\/runs\/\d+\/job\/(\d+)/)
  const read = job && await exec(['gh', 'run', 'view', '--job', job[1], '--log-failed'])
  return read?.ok ? `The end of its log:\n\n${read.output.slice(-20000)}` : `Its log is at ${check.link}`
}
