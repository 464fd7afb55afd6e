title: Install racing delete
terms:
  - term: Deleting an app
    means: Deletes all of its objects, from the highest wave down.
  - term: PreDelete
    means: A hook that runs when the app is deleted, before any of its objects goes. Here it is an uninstall Job.
  - term: Stalled hook
    means: A hook that was started and never finishes. Here it is an install Job, which must not run beside the uninstall.
  - term: Lease
    means: The lock that wavedeck holds on an app during an operation. It expires if its holder is killed.
argocd: >-
  It begins a deletion only once the running sync has ended, so a hung sync holds up the deletion too. Terminating the
  sync deletes its running hook, and lets the deletion go on.
scenes:
  - only: wavedeck
    stage: [synced installed, synced stalled, open stalled]
    say: A pipeline was killed in mid-sync. Its install hook is still there, stalled. Now the app is to be deleted.
    predict:
      question: What does the delete do first?
      choices: [It runs uninstall, It removes install, It waits for install]
      answer: 2
      because: >-
        Unfinished hooks of earlier operations go first, and are gone with their pods before anything else starts. Once
        a delete has begun, a sync is refused.
    task: Press {delete-app}, read the first step, and type shop.
    goal: [order -job/install +job/uninstall -deploy/api, ended shop succeeded]
    mistakes:
      - when: [syncing shop]
        say: You resumed the sync, so you are now waiting for the install of an app that should go.
  - only: argocd
    stage: [synced installed, open stalled, run 2m]
    say: A sync is waiting for its install hook, which has stalled. Now someone wants the app deleted.
    predict:
      question: What would a deletion do now?
      choices: [It runs uninstall, It removes install, It waits for the sync]
      answer: 3
      because: A deletion waits for the sync, and this sync never ends. Once it was ended, its hook went, and the deletion could run.
    task: End the sync with {abort} and y. Then press {delete-app}, and type shop.
    goal: [order -job/install +job/uninstall -deploy/api, ended shop succeeded]
    mistakes:
      - when: [skipped]
        say: You stopped waiting, so the sync went on while its install was still running.
sources:
  installed: |
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: api}
    spec: {template: {spec: {containers: [{name: main, image: "api:1"}]}}}
    ---
    apiVersion: batch/v1
    kind: Job
    metadata:
      name: uninstall
      annotations: {argocd.argoproj.io/hook: PreDelete}
    spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: "uninstall:1"}]}}}
  stalled: |
    apiVersion: batch/v1
    kind: Job
    metadata:
      name: install
      annotations: {argocd.argoproj.io/hook: PreSync}
    spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: "install:endless"}]}}}
    ---
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: api}
    spec: {template: {spec: {containers: [{name: main, image: "api:1"}]}}}
    ---
    apiVersion: batch/v1
    kind: Job
    metadata:
      name: uninstall
      annotations: {argocd.argoproj.io/hook: PreDelete}
    spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: "uninstall:1"}]}}}
