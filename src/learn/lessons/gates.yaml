title: Waiting for health
terms:
  - term: Healthy
    means: >-
      A workload, such as a Deployment or a StatefulSet, is Healthy once its pods are ready. A ConfigMap counts as
      healthy as soon as it exists.
  - term: Progressing
    means: Not healthy yet, and not given up on.
  - term: Degraded
    means: It has failed. An object that is Degraded fails its wave, and the sync ends.
  - term: Progress deadline
    means: >-
      A Deployment that makes no progress for 10 minutes becomes Degraded. progressDeadlineSeconds changes that. A
      StatefulSet has no such deadline.
argocd: >-
  It also waits for health, except in the last step. A stuck Deployment fails the sync at its progress deadline. A
  stuck StatefulSet stays Progressing, so its sync hangs until someone terminates it.
scenes:
  - stage: [open tiers]
    say: The database is in wave 0, and the API in wave 1.
    predict:
      question: When is the API created?
      choices: [Once the database is written, Once the database is healthy, After a fixed delay]
      answer: 2
      because: A wave is done only when all its objects are healthy. Here that meant a pod that is ready.
    task: Press {run} and y to run the sync. {clock} pauses the clock, and {faster} and {slower} change its speed.
    goal: [order +pod/db-0 +deploy/api, ended shop succeeded]
    mistakes:
      - when: [ended shop aborted]
        say: The sync was aborted, so its later steps never ran. What it had written stays.
  - stage: [open backwards, run 3m]
    say: This sync has waited for three minutes. The Deployment api reads the ConfigMap settings, which is in wave 1.
    predict:
      question: If nobody acts, how does it end?
      choices: [Wave 1 frees it, It fails after 10 minutes, It hangs for good]
      answer: 2
      because: >-
        Wave 0 waited for the API, the API for wave 1, and wave 1 for wave 0. Only the progress deadline would have
        ended that. Put what is needed in an earlier wave, or the same one.
    task: >-
      Select cm/settings with {down}, and move it to an earlier wave with {earlier}. Then press {abort} and y to abort
      and sync the new plan.
    goal: [healthy deploy/api, ended shop succeeded]
    mistakes:
      - when: [skipped]
        say: You stopped waiting. That gets you through once, but the next new cluster stops at the same place.
      - when: [ended shop failed]
        say: >-
          Time ran out: the sync failed at the progress deadline, before the ConfigMap was moved. {clock} pauses the clock.
sources:
  tiers: |
    apiVersion: apps/v1
    kind: StatefulSet
    metadata: {name: db}
    spec: {template: {spec: {containers: [{name: main, image: "db:1"}]}}}
    ---
    apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: api
      annotations: {argocd.argoproj.io/sync-wave: "1"}
    spec: {template: {spec: {containers: [{name: main, image: "api:1"}]}}}
  backwards: |
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: api}
    spec:
      template:
        metadata: {annotations: {sim.wavedeck.dev/needs: configmap/settings}}
        spec:
          containers: [{name: main, image: "api:1", envFrom: [{configMapRef: {name: settings}}]}]
    ---
    apiVersion: v1
    kind: ConfigMap
    metadata:
      name: settings
      annotations: {argocd.argoproj.io/sync-wave: "1"}
