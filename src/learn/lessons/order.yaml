title: Phase, wave, kind, name
terms:
  - term: Sync
    means: Makes the cluster match the source, which is the app's manifests. It goes step by step.
  - term: Wave
    means: >-
      A whole number in the annotation argocd.argoproj.io/sync-wave. Lower waves go first. An object without the
      annotation is in wave 0.
  - term: Hook
    means: >-
      An object, often a Job, with the annotation argocd.argoproj.io/hook. It runs at every sync, in the phase that
      the annotation names.
  - term: Phase
    means: >-
      PreSync, then Sync, then PostSync. Each has its own waves. Every object that is not a hook is in the Sync phase.
  - term: Step
    means: One wave of one phase. The board shows a box or a heading for each.
argocd: >-
  It sorts in the same way as wavedeck. It pauses for 2 s between waves. It treats a wave that it cannot read as 0,
  where wavedeck reports an error.
scenes:
  - stage: [open hooked]
    say: Read the manifests. They have a ConfigMap in wave -1, two objects with no wave, and a PreSync hook in wave 5.
    predict:
      question: What is created first?
      choices: [The ConfigMap, The Deployment, The hook]
      answer: 3
      covered: true
      because: >-
        The phase comes before the wave, so PreSync 5 runs ahead of wave -1. Inside a wave the kind decides: the
        Service went before the Deployment.
    task: Step through the sync. Press {step} to review the next step, and y to apply it. Do that for all three.
    goal: [order +job/migrate +cm/settings +svc/api +deploy/api, ended shop succeeded]
    mistakes:
      - when: [ended shop aborted]
        say: The sync was aborted, so its later steps never ran. What it had written stays.
  - stage: [open flagged]
    say: A new ConfigMap, flags, has no wave. It must exist before settings, which is in wave -1.
    predict:
      question: Which wave makes sure of that?
      choices: [Wave 1, Wave -1, Wave -2]
      answer: 3
      because: >-
        Waves run upwards, and may be negative. That lets you put something first without renumbering the rest. In the
        same wave, the two would be sent together.
    task: >-
      Select cm/flags with {up} and {down}. Move it with {earlier} and {later}, and watch its annotation. Then press
      {run} and y to sync.
    goal: [order +cm/flags +cm/settings, ended shop succeeded, earlier cm/flags cm/settings]
    mistakes:
      - when: [ended shop succeeded]
        say: cm/flags was in no earlier wave, so nothing made settings wait for it.
sources:
  hooked: |
    apiVersion: v1
    kind: ConfigMap
    metadata:
      name: settings
      annotations: {argocd.argoproj.io/sync-wave: "-1"}
    ---
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: api}
    spec: {template: {spec: {containers: [{name: main, image: "api:1"}]}}}
    ---
    apiVersion: v1
    kind: Service
    metadata: {name: api}
    ---
    apiVersion: batch/v1
    kind: Job
    metadata:
      name: migrate
      annotations:
        argocd.argoproj.io/sync-wave: "5"
        argocd.argoproj.io/hook: PreSync
    spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: "migrate:1"}]}}}
  flagged: |
    apiVersion: v1
    kind: ConfigMap
    metadata:
      name: settings
      annotations: {argocd.argoproj.io/sync-wave: "-1"}
    ---
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: api}
    spec: {template: {spec: {containers: [{name: main, image: "api:1"}]}}}
    ---
    apiVersion: v1
    kind: Service
    metadata: {name: api}
    ---
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: flags}
