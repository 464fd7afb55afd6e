title: Hooks and their delete policies
terms:
  - term: PreSync, PostSync
    means: Hooks that run before every wave of the Sync phase, and after all of those are healthy.
  - term: SyncFail
    means: A hook that runs only when the sync has failed.
  - term: Delete policy
    means: The annotation argocd.argoproj.io/hook-delete-policy, which says when a hook is deleted.
  - term: HookSucceeded
    means: The policy that deletes the hook once the whole sync has succeeded.
  - term: BeforeHookCreation
    means: The policy of a hook that names none. The hook stays until the next sync deletes it and makes it anew.
argocd: >-
  Its policies are the same. But a hook with only HookSucceeded that has failed is not made anew: the next sync reads
  its old result, and fails again. A sync of selected objects runs no hooks.
scenes:
  - stage: [open sound]
    say: "Two Jobs are hooks: migrate is PreSync, with the policy HookSucceeded. smoke is PostSync, with no policy."
    predict:
      question: Which are left after a good sync?
      choices: [Both, Only smoke, Neither]
      answer: 2
      because: >-
        HookSucceeded removes a hook once the whole sync has succeeded. With no policy it stays, with its logs, until
        the next sync replaces it.
    task: Press {run} and y to run the sync. While a hook runs, {logs} shows its log, and Esc closes that.
    goal: [ended shop succeeded, gone job/migrate, present job/smoke]
    mistakes:
      - when: [ended shop aborted]
        say: The sync was aborted, so its later steps never ran. What it had written stays.
  - stage: [open broken]
    say: This time the migration will fail. There is also a SyncFail hook, notify.
    predict:
      question: What else is created?
      choices: [Nothing, Only notify, The API and notify]
      answer: 2
      because: >-
        A failed hook stops the sync, so new code never meets an old database. Only SyncFail hooks still run. migrate
        stays for you to read, since it did not succeed.
    task: Press {run} and y, and watch.
    goal: [ended shop failed, present job/notify, present job/migrate, gone deploy/api]
    mistakes:
      - when: [ended shop aborted]
        say: The sync was aborted, so its later steps never ran. What it had written stays.
sources:
  sound: |
    apiVersion: batch/v1
    kind: Job
    metadata:
      name: migrate
      annotations:
        argocd.argoproj.io/hook: PreSync
        argocd.argoproj.io/hook-delete-policy: HookSucceeded
    spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: "migrate:1"}]}}}
    ---
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: api}
    spec: {template: {spec: {containers: [{name: main, image: "api:1"}]}}}
    ---
    apiVersion: batch/v1
    kind: Job
    metadata:
      name: smoke
      annotations: {argocd.argoproj.io/hook: PostSync}
    spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: "smoke:1"}]}}}
  broken: |
    apiVersion: batch/v1
    kind: Job
    metadata:
      name: migrate
      annotations:
        argocd.argoproj.io/hook: PreSync
        argocd.argoproj.io/hook-delete-policy: HookSucceeded
    spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: "migrate:failing"}]}}}
    ---
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: api}
    spec: {template: {spec: {containers: [{name: main, image: "api:1"}]}}}
    ---
    apiVersion: batch/v1
    kind: Job
    metadata:
      name: notify
      annotations: {argocd.argoproj.io/hook: SyncFail}
    spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: "notify:1"}]}}}
